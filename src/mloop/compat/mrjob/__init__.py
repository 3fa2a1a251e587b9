"""An mrjob job's methods as the core's stages. `mloop.mrjob` is what its file imports.

Records travel as the lines that the job's protocols write, cut after the key: the first column holds the key
and the second the rest, with its tab. So a job sees the types and the order that mrjob would show it.
"""
