-- Run once, on an empty volume. Each client owns one database, and cannot connect to another's.
\getenv log_password LOG_PASSWORD
\getenv mlflow_password MLFLOW_PASSWORD
\getenv prefect_password PREFECT_PASSWORD

CREATE USER log PASSWORD :'log_password';
CREATE USER mlflow PASSWORD :'mlflow_password';
CREATE USER prefect PASSWORD :'prefect_password';

CREATE DATABASE log OWNER log;
CREATE DATABASE mlflow OWNER mlflow;
CREATE DATABASE prefect OWNER prefect;

REVOKE CONNECT ON DATABASE postgres, template1, log, mlflow, prefect FROM PUBLIC;
