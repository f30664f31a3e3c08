"""What every other folder needs: errors, arrays, kernels, messages and limits."""
