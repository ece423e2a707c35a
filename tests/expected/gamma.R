# Writes gamma.json. Run from this folder: Rscript gamma.R
suppressPackageStartupMessages({ library(sandwich); library(survey) })

set.seed(1)
d <- data.frame(id = rep(1:60, each = 2), a = round(rnorm(120), 2), b = rbinom(120, 1, 0.4),
                noise = round(rnorm(120), 2), w = sample(1:5, 120, TRUE))
d$y <- signif(exp(2 + 0.5 * d$a - 0.6 * d$b + rnorm(60, 0, 0.3)[d$id]) * rgamma(120, 2, 2), 4)
tight <- glm.control(epsilon = 1e-15, maxit = 200)
fit <- glm(y ~ a + b + noise, Gamma("log"), d, control = tight)
table <- coef(summary(fit))
weighted <- svyglm(formula(fit), svydesign(~1, weights = ~w, data = d), family = Gamma("log"), control = tight)
first <- predict(fit, d[1:3, ], se.fit = TRUE)

writeLines(jsonlite::toJSON(dataframe = "columns", auto_unbox = TRUE, digits = 12, list(
  versions = sapply(c("stats", "sandwich", "survey"), function(p) format(packageVersion(p)), simplify = FALSE),
  data = d, coef = table[, 1], se = table[, 2], p = table[, 4],
  dispersion = summary(fit)$dispersion, log_likelihood = c(logLik(fit)),
  linear = first$fit, linear_se = first$se.fit,
  clustered_se = sqrt(diag(vcovCL(fit, d$id, type = "HC1"))),
  weighted_coef = coef(weighted), weighted_se = SE(weighted),
  by_aic = attr(terms(step(fit, trace = 0)), "term.labels"))), "gamma.json")
