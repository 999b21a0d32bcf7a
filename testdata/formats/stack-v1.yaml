apiVersion: planrun.dev/v1
kind: Stack
name: shop
namespace: shop
releases:
- name: api
  manifests: [api/]
  needs: [cache]
  policy: policy.yaml
  skipWait: [job/report]
- &chart
  name: db
  namespace: data
  chart: postgres
  repo: https://charts.example.com
  version: 1.10
  values: [db.yaml, {replicas: 3}]
  setFromEnv: {auth.password: DB_PASSWORD}
  createNamespace: true
  adopt: true
  timeout: 10m
  allowDelete: [pvc/scratch]
- <<: *chart
  name: cache
  chart: redis
  needs: [db]
clusters:
- name: prod
  context: prod
  needs: [staging]
  releases:
    db: {values: [db-prod.yaml], version: 1.9.0}
    cache: {enabled: false}
- {name: staging, context: staging}
