FROM read_csv($source, columns = {'key': 'VARCHAR', 'value': 'VARCHAR'}, delim = '\t', quote = '', escape = '',
              header = false, auto_detect = false)
ORDER BY key
