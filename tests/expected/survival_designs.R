# Writes survival_designs.json. Run from this folder: Rscript survival_designs.R
suppressPackageStartupMessages({ library(survival); library(cmprsk); library(survey) })
set.seed(1)
exact <- coxph.control(eps = 1e-11)
table_of <- function(coefficients, variance)
  list(coefficient = unname(coefficients), se = unname(sqrt(diag(variance))))

# Four rows for each of 60 patients, who differ in frailty. Follow-up is shorter in era 1.
patient <- rep(1:60, each = 4)
d <- data.frame(patient, a = round(rnorm(60)[patient] + rnorm(240) / 2, 2), era = rbinom(240, 1, 0.5),
                w = round(runif(240, 0.5, 4), 1), entry = round(runif(240, 40, 80), 1))
event <- rexp(240, exp(0.5 * d$a + rnorm(60)[patient]) / 3)
other <- rexp(240, 0.4)
lost <- runif(240, 0, 6) / (1 + 3 * d$era)
d$time <- ceiling(10 * pmin(event, other, lost)) / 10
d$status <- ifelse(lost < pmin(event, other), 0, ifelse(event < other, 1, 2))
d$exit <- round(d$entry + d$time, 1)

cox <- function(ties) {
  plain <- coxph(Surv(exit - entry, status == 1) ~ a + era, d, ties = ties, control = exact)
  clustered <- coxph(Surv(time, status == 1) ~ a + era, d, ties = ties, control = exact,
                     cluster = patient)
  unclustered <- coxph(Surv(time, status == 1) ~ a + era, d, ties = ties, control = exact)
  design <- svydesign(~patient, weights = ~w, data = d)
  surveyed <- eval(bquote(
    svycoxph(Surv(time, status == 1) ~ a + era, design, method = .(ties), control = exact)))
  list(ages = table_of(coef(plain), vcov(plain)),
       cluster = table_of(coef(clustered), vcov(clustered)),
       vcovCL = table_of(coef(unclustered), sandwich::vcovCL(unclustered, cluster = d$patient)),
       svycoxph = table_of(coef(surveyed), vcov(surveyed)))
}
fine_gray <- function(...) {
  fit <- crr(d$time, d$status, d[c("a", "era")], gtol = 1e-12, maxiter = 100, ...)
  incidence <- predict(fit, as.matrix(d[1:3, c("a", "era")]))
  c(table_of(fit$coef, fit$var), list(risk = incidence[findInterval(1, incidence[, 1]), -1]))
}

jsonlite::write_json(list(
  versions = sapply(c("survival", "cmprsk", "sandwich", "survey"),
                    function(name) as.character(packageVersion(name)), simplify = FALSE),
  data = as.list(d), efron = cox("efron"), breslow = cox("breslow"),
  crr = fine_gray(), cengroup = fine_gray(cengroup = d$era)
), "survival_designs.json", digits = NA, auto_unbox = TRUE)
