-- MySQL's functions whose DuckDB namesakes take other arguments.
CREATE OR REPLACE MACRO mysql_date_add(t, span) AS CAST(t AS TIMESTAMP) + span;
CREATE OR REPLACE MACRO mysql_date_sub(t, span) AS CAST(t AS TIMESTAMP) - span;
CREATE OR REPLACE MACRO mysql_datediff(a, b) AS CAST(a AS DATE) - CAST(b AS DATE);
CREATE OR REPLACE MACRO mysql_last_day(t) AS last_day(CAST(t AS DATE));
