# Writes multiple_imputation.json. Run from this folder: Rscript multiple_imputation.R
suppressPackageStartupMessages({ library(survival); library(mice) })
table_of <- function(fits) {
  pooled <- pool(fits)
  rows <- cbind(summary(pooled, conf.int = TRUE), fmi = pooled$pooled$fmi)
  rows <- rows[rows$term != "(Intercept)", ]
  list(coefficient = rows$estimate, se = rows$std.error, df = rows$df, p_value = rows$p.value,
       lower = rows$`2.5 %`, missing_information = rows$fmi)
}

# Rubin's rules alone, on four completed tables.
set.seed(1)
d <- data.frame(a = round(rnorm(40), 2), b = round(rnorm(40), 2))
d$time <- round(rexp(40, exp(d$a / 2)), 3)
d$status <- rbinom(40, 1, 0.7)
d$b[1:14] <- NA
small <- mice(d, m = 4, printFlag = FALSE)
rules <- list(
  tables = lapply(complete(small, "all"), as.list),
  gaussian = table_of(with(small, lm(time ~ a + b))),
  binomial = table_of(with(small, glm(status ~ a + b, binomial, epsilon = 1e-14))),
  cox = table_of(with(small, coxph(Surv(time, status) ~ a + b, eps = 1e-11))))

# The whole procedure, on the Mayo Clinic's primary biliary cirrhosis cohort.
# Ascites is left out: it nearly separates the deaths, so its slope would show only the priors.
d <- with(pbc, data.frame(time, died = as.integer(status == 2), age, bili = log(bili), albumin,
                          copper = log(copper), platelet, hepato = factor(hepato)))
d$hazard <- nelsonaalen(d, time, died)
used <- make.predictorMatrix(d)
used[, "time"] <- 0
timed <- mice(d, m = 100, predictorMatrix = used, printFlag = FALSE)
binary <- mice(d[setdiff(names(d), c("time", "hazard"))], m = 100, printFlag = FALSE)
terms <- "~ age + bili + albumin + copper + platelet + hepato"
pbc_fits <- list(
  cox = table_of(with(timed, coxph(as.formula(paste("Surv(time, died)", terms))))),
  binomial = table_of(with(binary, glm(as.formula(paste("died", terms)), binomial))))

jsonlite::write_json(list(version = as.character(packageVersion("mice")), rules = rules, pbc = pbc_fits),
                     "multiple_imputation.json", digits = 12, auto_unbox = TRUE)
