"""The passes on a PyTorch device, and the solvers' large matrices there."""
