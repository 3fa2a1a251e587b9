SELECT json_object('order', orders.id, 'total', total, 'name', name, 'country', country)
FROM read_json($source || '/orders.jsonl', columns = {'id': 'BIGINT', 'customer': 'VARCHAR', 'total': 'DOUBLE'}) AS orders
JOIN read_csv($source || '/customers.csv') AS customers ON customer = customers.id
