"""Hadoop Streaming: commands that read and write lines, as the core's stages."""
