# Writes cox_cohorts.json. Run from this folder: Rscript cox_cohorts.R
suppressPackageStartupMessages({ library(survival); library(glmnet) })
set.seed(2)
exact <- coxph.control(eps = 1e-11)

# Three centres with hazards of different shapes, tied times, late entry and two rows a patient.
n <- 400
d <- data.frame(patient = rep(1:(n / 2), each = 2), a = round(rnorm(n), 2), b = rbinom(n, 1, 0.4),
                stage = sample(c("I", "II", "III"), n, TRUE, c(0.5, 0.3, 0.2)),
                centre = sample(c("east", "north", "west"), n, TRUE), w = round(runif(n, 0.5, 3), 1))
shape <- c(east = 0.7, north = 1, west = 2)[d$centre] * ifelse(d$b == 1, 0.7, 1)
event <- 4 * (rexp(n) / exp(0.6 * d$a + 0.4 * (d$stage == "III")))^(1 / shape)
d$start <- round(runif(n, 0, 3), 1) * rbinom(n, 1, 0.6)
lost <- d$start + runif(n, 0, 10)
d$time <- ceiling(10 * pmin(event, lost)) / 10
d$status <- as.integer(event < lost)
d <- d[d$time > d$start, ]
times <- c(1, 2.5, 4)

one <- function(left, right, ties) {
  formula <- as.formula(paste(left, "~ a + b + stage", right))
  fit <- coxph(formula, d, ties = ties, control = exact, model = TRUE)
  curve <- function(row) summary(survfit(fit, d[row, ], conf.type = "log-log"), times, extend = TRUE)
  curves <- lapply(1:8, curve)
  risks <- function(part) t(sapply(curves, function(one) 1 - one[[part]]))
  robust <- coxph(formula, d, ties = ties, control = exact, cluster = patient, weights = w)
  list(coefficient = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), loglik = fit$loglik[2],
       risk = risks("surv"), lower = risks("upper"), upper = risks("lower"),
       concordance = concordance(fit)$concordance, zph = unname(cox.zph(fit)$table),
       robust = list(coefficient = unname(coef(robust)), se = unname(sqrt(diag(vcov(robust))))))
}
designs <- function(ties) list(
  plain = one("Surv(time, status)", "", ties),
  entry = one("Surv(start, time, status)", "", ties),
  strata = one("Surv(time, status)", "+ strata(centre)", ties),
  both = one("Surv(start, time, status)", "+ strata(centre)", ties))

y <- stratifySurv(Surv(d$start, d$time, d$status), d$centre)
glmnet.control(epsnr = 1e-12, mxitnr = 1000)
lambdas <- c(0.1, 0.05, 0.02)
path <- glmnet(model.matrix(~ a + b + stage, d)[, -1], y, "cox", lambda = lambdas, thresh = 1e-14)
curve <- summary(survfit(Surv(start, time, status) ~ 1, d), times)
median_of <- function(fit) unname(quantile(fit, c(0.25, 0.5, 0.75), conf.int = FALSE))

jsonlite::write_json(list(
  versions = sapply(c("survival", "glmnet"),
                    function(name) as.character(packageVersion(name)), simplify = FALSE),
  data = as.list(d), times = times, efron = designs("efron"), breslow = designs("breslow"),
  lasso = list(lambda = lambdas, coefficient = unname(t(as.matrix(path$beta)))),
  kaplan_meier = list(risk = 1 - curve$surv, at_risk = curve$n.risk, events = cumsum(curve$n.event)),
  follow_up = median_of(survfit(Surv(time, 1 - status) ~ 1, d)),
  follow_up_since_entry = median_of(survfit(Surv(time - start, 1 - status) ~ 1, d))
), "cox_cohorts.json", digits = 12, auto_unbox = TRUE)
