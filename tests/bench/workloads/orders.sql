-- Fills, indexes, joins and rewrites a table in memory.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, note TEXT, total REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 40000)
INSERT INTO orders
SELECT n, 'customer ' || (n * 7919 % 5000), printf('order %d %.*c', n, n % 200, 'x'), n % 997 / 10.0
FROM numbers;
CREATE INDEX by_customer ON orders(customer);
SELECT sum(length(notes)) FROM (SELECT group_concat(upper(note)) AS notes FROM orders GROUP BY customer);
SELECT count(*) FROM orders AS a JOIN orders AS b USING (customer) WHERE a.total < b.total AND a.id % 4 = 0;
UPDATE orders SET note = replace(note, 'order', 'shipped order') WHERE id % 2 = 0;
SELECT count(DISTINCT json_object('customer', customer, 'total', total)) FROM orders;
