"""What every layer needs: errors, limits, options, folders and processes."""
