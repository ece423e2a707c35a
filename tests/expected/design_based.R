# Writes design_based.json. Run from this folder: Rscript design_based.R
suppressPackageStartupMessages({ library(MASS); library(sandwich); library(survey) })

clustered <- function(fit, cluster) list(coef = coef(fit)[-1], se = sqrt(diag(vcovCL(fit, cluster)))[-1])
epil <- subset(epil, subject != 8)  # one of its counts differs between versions of MASS
tight <- glm.control(epsilon = 1e-13)

# Every relapse, and every eighth of the other children at a weight of 8.
sample <- transform(subset(nwtco, rel == 1 | seqno %% 8 == 0), w = ifelse(rel == 1, 1, 8))
design <- svydesign(~1, weights = ~w, data = sample)
terms <- c("histol", "stage", "age", "study", "instit")
weighted <- function(terms) svyglm(reformulate(terms, "rel"), design, family = quasibinomial, control = tight)
full <- weighted(terms)
without <- function(term) BIC(weighted(setdiff(terms, term)), maximal = full)[["BIC"]]

writeLines(jsonlite::toJSON(auto_unbox = TRUE, digits = 12, pretty = TRUE, list(
  versions = sapply(c("sandwich", "survey"), function(p) format(packageVersion(p)), simplify = FALSE),
  binomial = clustered(glm(y == "y" ~ week + I(ap == "p"), binomial, bacteria, control = tight), bacteria$ID),
  poisson = clustered(glm(y ~ lbase + lage + V4, poisson, epil, control = tight), epil$subject),
  gaussian = clustered(lm(weight ~ Time + I(Diet == 1), ChickWeight), as.character(ChickWeight$Chick)),
  quasi = list(se = coef(summary(glm(Days ~ Eth + Sex + Lrn, quasipoisson, quine)))[-1, 2]),
  survey = list(
    coef = coef(full)[-1], se = SE(full)[-1],
    wald = sapply(terms, function(term) c(regTermTest(full, term)$Ftest), USE.NAMES = FALSE),
    bic_change = sapply(terms, without) - BIC(full, maximal = full)[["BIC"]]))), "design_based.json")
