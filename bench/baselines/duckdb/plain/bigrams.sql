SELECT pair, count(*)
FROM (
    SELECT unnest([words[i] || ' ' || words[i + 1] FOR i IN range(1, len(words))]) AS pair
    FROM (SELECT list_filter([trim(word, '.,;:()[]') FOR word IN string_split(lower(line), ' ') IF word <> ''],
                             lambda word: regexp_full_match(word, '\pL+')) AS words
          FROM lines($source))
)
GROUP BY pair
HAVING count(*) >= 50
