# Put your own addresses here. Any setting can be added, as STREAMTFIDF_<NAME>.
# The passwords, the token and the certificates come from two Secrets; docs/operations.md has the commands.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamtfidf-worker
data:
  STREAMTFIDF_CORPUS: default
  STREAMTFIDF_WINDOW: "1000000"
  STREAMTFIDF_LOG_FORMAT: json
  STREAMTFIDF_STARTUP_TIMEOUT: 2m
  STREAMTFIDF_BOOTSTRAP_SERVER: kafka:9093
  STREAMTFIDF_SECURITY_PROTOCOL: SASL_SSL
  STREAMTFIDF_SSL_CAFILE: /etc/streamtfidf/kafka-ca.pem
  STREAMTFIDF_SASL_MECHANISM: SCRAM-SHA-512
  STREAMTFIDF_SASL_USERNAME: worker
  STREAMTFIDF_SASL_PASSWORD_FILE: /etc/streamtfidf/kafka-password
  STREAMTFIDF_REDIS_URL: rediss://worker@redis:6379?ssl_ca_certs=/etc/streamtfidf/redis-ca.pem
  STREAMTFIDF_REDIS_PASSWORD_FILE: /etc/streamtfidf/redis-password
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamtfidf-dashboard
data:
  STREAMTFIDF_CORPUS: default
  STREAMTFIDF_LOG_FORMAT: json
  STREAMTFIDF_HOST: 0.0.0.0
  STREAMTFIDF_TOKEN_FILE: /etc/streamtfidf/token
  STREAMTFIDF_REDIS_URL: rediss://reader@redis:6379?ssl_ca_certs=/etc/streamtfidf/redis-ca.pem
  STREAMTFIDF_REDIS_PASSWORD_FILE: /etc/streamtfidf/redis-password
