"""The experiments of Aye et al. (2023), "Warm-starting the rolling horizon-based traffic volume
prediction using neural networks", on one segment's counts."""
