"""Programs that read and write lines, as the core's stages."""
