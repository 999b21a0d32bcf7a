# yaml-language-server: $schema=../../stack/schema.json
apiVersion: planrun.dev/v1
kind: Stack
name: store
namespace: store
releases:
  # The Namespace, and a CRD. No release has to say that it needs this one:
  # planrun finds that from the objects.
  - name: platform
    manifests: [platform/]
  - name: monitoring
    manifests: [monitoring/]

  - name: db
    chart: ./charts/service
    values: [{startup: 4s}]
  - name: cache
    chart: ./charts/service
  # web starts as soon as the cache is ready, while api still waits for the database.
  - name: api
    chart: ./charts/service
    values: [api.yaml]
    needs: [db, cache]
  - name: web
    chart: ./charts/service
    needs: [cache]
