"""The presentation layer. Nothing here computes a statistic, or asks which class made a table.

`tables`, `model_tables`, `answer` and `methods_text` turn results into tables and sentences.
`screen`, `page` and `document` arrange those as text, HTML and JSON.
"""
