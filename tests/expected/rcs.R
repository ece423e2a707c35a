# Writes rcs.json. Run from this folder: Rscript rcs.R
suppressPackageStartupMessages(library(rms))

set.seed(1)
samples <- list(
  skewed = round(exp(rnorm(150)), 3),
  short = round(rnorm(40, 60, 10), 2),
  zeros = c(rep(0, 45), round(rexp(90), 3)),
  short_zeros = c(rep(0, 20), round(rexp(45), 3)),
  capped = c(round(runif(120, 1, 99), 2), rep(100, 25)),
  short_capped = c(round(runif(50, 1, 99), 2), rep(100, 25)),
  both_ends = c(rep(0, 30), round(runif(80, 1, 99), 2), rep(100, 25)),
  common_middle = c(round(rnorm(110), 2), rep(0, 20)),
  score = rep(1:10, c(4, 9, 12, 15, 20, 20, 15, 12, 9, 4)))
new <- c(-5, 0.4, 2.5, 55, 120)
columns <- function(knots) unname(rcspline.eval(new, knots, inclx = TRUE)[, ])
cases <- lapply(samples, function(x) {
  knots <- lapply(3:7, function(count) attr(rcs(x, count), "parms"))
  list(x = x, knots = knots, default = attr(rcs(x), "parms"), columns = columns(knots[[2]]))
})
writeLines(jsonlite::toJSON(digits = 12, auto_unbox = TRUE, list(
  versions = sapply(c("rms", "Hmisc"), function(p) format(packageVersion(p)), simplify = FALSE),
  new = new, cases = cases, given = columns(c(0, 1, 3, 60)))), "rcs.json")
