# projpred's rankings and projections of two multilevel references, with the draws behind them.
suppressMessages({library(rstanarm); library(projpred)})
data(VerbAgg, package = "lme4")
options(warn = -1)

ranking <- function(fit) {
  solution_terms(varsel(get_refmodel(fit), method = "forward", nclusters = 1, nclusters_pred = 1,
                        seed = 1, verbose = FALSE))
}
case <- function(fit, submodel) {
  projected <- as.matrix(project(fit, solution_terms = submodel, ndraws = 10, seed = 1))
  list(draws = as.list(as.data.frame(fit)), ranking = ranking(fit),
       projected = as.list(as.data.frame(projected)))
}
settings <- list(chains = 1, iter = 600, warmup = 300, thin = 5, seed = 1, refresh = 0)

radon_fit <- do.call(stan_lmer, c(
  list(log_radon ~ floor + log_uranium + (1 | county), quote(radon)), settings))

# The first 60 people.
people <- droplevels(VerbAgg[as.integer(VerbAgg$id) <= 60, ])
people$y <- as.integer(people$r2 == "Y")
people$Anger <- people$Anger - 20
verbal_fit <- do.call(stan_glmer, c(
  list(y ~ Anger + Gender + btype + situ + mode + (1 | id), quote(people), binomial()), settings))

radon_case <- case(radon_fit, c("floor", "log_uranium", "(1 | county)"))
verbal_case <- case(verbal_fit, c("btype", "situ", "(1 | id)"))

# projpred's other fitter, whose coefficients it cannot yet return, so they are fitted directly.
options(projpred.PQL = TRUE)
verbal_case$pql_ranking <- ranking(verbal_fit)
risks <- posterior_epred(verbal_fit)[round(seq(1, 60, length.out = 10)), ]
verbal_case$pql <- as.list(as.data.frame(t(apply(risks, 1, function(risk) {
  nlme::fixef(MASS::glmmPQL(risk ~ btype + situ, ~ 1 | id, binomial(), cbind(people, risk),
                            verbose = FALSE))
}))))

jsonlite::write_json(list(
  versions = sapply(c("projpred", "rstanarm", "lme4"), function(p) format(packageVersion(p)),
                    simplify = FALSE),
  radon = radon_case, verbal = verbal_case
), "multilevel.json", auto_unbox = TRUE, digits = 3)
