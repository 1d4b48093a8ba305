"""How long our models take to reach the quality of LightFM, SASRec and DeepFM."""
