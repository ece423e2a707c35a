"""The presentation layer. Nothing here computes a statistic, or asks which class made a table.

Most modules turn results into tables, figures and sentences, which `outline` puts in order.
`screen`, `page`, `word` and `document` arrange those as text, HTML, Word and JSON.
"""
