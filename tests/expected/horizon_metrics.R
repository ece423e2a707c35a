# Writes horizon_metrics.json. Run from this folder: Rscript horizon_metrics.R
suppressPackageStartupMessages({ library(survival); library(prodlim); library(riskRegression) })

at_horizon <- function(time, status, risk, horizon) {
  d <- data.frame(time, status)
  s <- Score(list(model = matrix(risk)), Hist(time, status) ~ 1, d, times = horizon, cause = 1,
             metrics = c("auc", "brier"), summary = "ipa", cens.model = "km", se.fit = FALSE)
  curve <- prodlim(Hist(time, status) ~ 1, d)
  observed <- if (any(status == 2)) predict(curve, times = horizon, cause = 1) else
    1 - predict(curve, times = horizon)
  list(horizon = horizon, auc = s$AUC$score$AUC, brier = s$Brier$score$Brier[2],
       brier_scaled = s$Brier$score$IPA[2], observed_expected = unlist(observed) / mean(risk))
}

coded <- function(d, medium, large) with(d, cbind(
  age, meno, medium, large, grade == 3, log1p(nodes), log1p(pgr), log1p(er), hormon))
r <- subset(rotterdam, nodes > 0)
X <- coded(r, r$size == "20-50", r$size == ">50")
cox <- coxph(Surv(ifelse(r$recur == 1, r$rtime, r$dtime), pmax(r$recur, r$death)) ~ X, eps = 1e-11)
hazard <- with(basehaz(cox, centered = FALSE), stepfun(time, c(0, hazard)))
ratio <- exp(drop(coded(gbsg, gbsg$size > 20 & gbsg$size <= 50, gbsg$size > 50) %*% coef(cox)))

m <- transform(mgus2, male = as.numeric(sex == "M"), time = ifelse(pstat == 1, ptime, futime),
               status = ifelse(pstat == 1, 1, 2 * death))
columns <- c("age", "male", "hgb", "creat", "mspike")
m <- m[complete.cases(m[columns]), ]
Z <- as.matrix(m[columns])
incidence <- predict(cmprsk::crr(m$time, m$status, Z, gtol = 1e-12, maxiter = 100), Z)

jsonlite::write_json(list(
  riskRegression = as.character(packageVersion("riskRegression")),
  rotterdam_to_gbsg = lapply(c(730, 1826), function(t)
    at_horizon(gbsg$rfstime, gbsg$status, 1 - exp(-hazard(t) * ratio), t)),
  mgus2 = lapply(c(60, 120, 240), function(t)
    at_horizon(m$time, m$status, incidence[findInterval(t, incidence[, 1]), -1], t))
), "horizon_metrics.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
