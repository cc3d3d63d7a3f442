SELECT t.table_name,
       EXISTS (SELECT 1 FROM information_schema.referential_constraints r
               WHERE r.constraint_schema = DATABASE() AND r.table_name = t.table_name
                 AND (r.delete_rule NOT IN ('RESTRICT', 'NO ACTION') OR r.update_rule NOT IN ('RESTRICT', 'NO ACTION'))),
       EXISTS (SELECT 1 FROM information_schema.triggers g
               WHERE g.event_object_schema = DATABASE() AND g.event_object_table = t.table_name),
       t.table_type = 'VIEW'
FROM information_schema.tables t
WHERE t.table_schema = DATABASE()
ORDER BY t.table_name
