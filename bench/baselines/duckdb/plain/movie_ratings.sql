SELECT movie, round(avg(rating), 2), count(*)
FROM read_csv($source, header = false, auto_detect = false,
              columns = {'user': 'BIGINT', 'movie': 'BIGINT', 'rating': 'DOUBLE', 'time': 'BIGINT'})
GROUP BY movie
