# Fixed models on another cohort, by rms, pROC, survival and metafor. Run from this folder.
suppressMessages({library(survival); library(pROC); library(metafor)})
g <- gbsg
lp <- with(g, -1.1 + 0.45 * log(nodes) + 0.0097 * size + 0.31 * (grade == 3) - 0.27 * hormon)
p <- plogis(lp)
coarse <- round(plogis(-0.6 + 0.08 * g$nodes), 1) * 0.9
curve <- function(y, p) roc(y, p, direction = "<", quiet = TRUE)
figures <- function(y, p) {
  v <- rms::val.prob(p, y, pl = FALSE)
  at <- coords(curve(y, p), 0.45 - 1e-9, ret = c("ppv", "npv", "tp", "fp"))
  list(auc = as.numeric(auc(curve(y, p))), brier = v[["Brier"]], calibration_slope = v[["Slope"]],
       ici = v[["Eavg"]], e90 = v[["E90"]], ppv = at$ppv, npv = at$npv,
       net_benefit = (at$tp - at$fp * 0.45 / 0.55) / length(y),
       calibration_intercept = coef(glm(y ~ offset(qlogis(p)), binomial))[[1]],
       limits = as.numeric(ci.auc(curve(y, p)))[c(1, 3)])
}
paired <- roc.test(curve(g$status, coarse), curve(g$status, p), method = "delong")
binary <- list(
  equation = figures(g$status, p), coarse = figures(g$status, coarse), p_value = paired$p.value,
  meno = lapply(0:1, function(m) figures(g$status[g$meno == m], p[g$meno == m])),
  intercept = coef(glm(g$status ~ offset(lp), binomial))[[1]],
  slope = summary(glm(g$status ~ lp, binomial))$coefficients[, 1:2]
)

fit <- coxph(Surv(dtime, death) ~ age + nodes + hormon, rotterdam)
g$lp <- predict(fit, g, reference = "zero")
risk <- function(fit, rows, t) 1 - as.numeric(summary(survfit(fit, rows), times = t)$surv)
timed <- function(d) {
  km <- survfit(Surv(rfstime, status) ~ 1, d)
  ratio <- function(t) (1 - summary(km, times = t)$surv) / mean(risk(fit, d, t))
  list(c_index = concordance(Surv(rfstime, status) ~ lp, d, reverse = TRUE)$concordance,
       calibration_slope = coef(coxph(Surv(rfstime, status) ~ lp, d))[[1]],
       observed_expected = c(ratio(1826), ratio(730)))
}
again <- coxph(Surv(rfstime, status) ~ lp, g)
held <- coxph(Surv(rfstime, status) ~ lp, g, init = 1, iter.max = 0)
cox <- list(
  all = timed(g), meno = lapply(0:1, function(m) timed(g[g$meno == m, ])),
  slope_se = sqrt(vcov(again)[[1]]),
  updated = list(intercept = risk(held, g[1:5, ], 1826), slope = risk(again, g[1:5, ], 1826))
)

pooled <- function(y, se, back = identity) {
  m <- rma(y, sei = se, method = "REML", test = "knha", control = list(threshold = 1e-12))
  f <- predict(m)
  list(values = y, errors = se, tau = sqrt(m$tau2), i2 = m$I2 / 100, p_value = m$QEp,
       figures = back(c(f$pred, f$ci.lb, f$ci.ub, f$pi.lb, f$pi.ub)))
}
r <- transform(rotterdam, site = pmax(year %/% 2, 992))
each <- sapply(split(r, r$site), function(d) {
  y <- d$death
  held_out <- predict(glm(death ~ age + nodes + grade, binomial, r[r$site != d$site[1], ]), d)
  tight <- glm.control(1e-14)
  a <- curve(y, held_out)
  c(summary(glm(y ~ held_out, binomial, control = tight))$coefficients[2, 1:2],
    summary(glm(y ~ offset(held_out), binomial, control = tight))$coefficients[1, 1:2],
    qlogis(a$auc), sqrt(var(a)) / (a$auc * (1 - a$auc)),
    log(mean(y) / mean(plogis(held_out))), sqrt((1 - mean(y)) / sum(y)))
})
sites <- list(
  calibration_slope = pooled(each[1, ], each[2, ]),
  calibration_intercept = pooled(each[3, ], each[4, ]),
  auc = pooled(each[5, ], each[6, ], plogis),
  observed_expected = pooled(each[7, ], each[8, ], exp)
)
plain <- list(
  pooled(c(0.49, 0.7, 0.9, 1, 1.1, 1.3, 1.6, 2.23), c(0.1, 0.12, 0.3, 0.15, 0.2, 0.11, 0.25, 0.4)),
  pooled(c(1, 1.05, 0.95), c(0.2, 0.3, 0.25)),
  pooled(c(0.2, 1.4), c(0.05, 0.5))
)
found <- list(binary = binary, cox = cox, sites = sites, plain = plain)
writeLines(jsonlite::toJSON(found, auto_unbox = TRUE, digits = 10), "existing_models.json")
