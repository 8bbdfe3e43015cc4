"""The passes on a PyTorch device."""
