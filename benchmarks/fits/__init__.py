"""The fits that `pickcite.verification` ships."""
