# INSIDE's whole experiment as a KubeRay job. It has never been run.
# YOUR-IMAGE has this repository as its working directory, installed with its `s3` extra, and `api` for an endpoint.
# A retry goes on where the last try ended.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: inside-ray-paper}
spec:
  entrypoint: python jobs/sweep.py jobs/configs/paper.yaml --out s3://BUCKET/paper tracking.uri=http://mlflow:5000
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 1200}
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR-IMAGE
              envFrom: [{secretRef: {name: inside-ray}}]  # HF_TOKEN, the bucket's keys, and an endpoint's
              resources: {limits: {cpu: 4, memory: 32Gi}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        template:
          spec:
            containers:
              - name: worker
                image: YOUR-IMAGE
                envFrom: [{secretRef: {name: inside-ray}}]
                resources: {limits: {cpu: 16, memory: 192Gi, nvidia.com/gpu: 2}}  # of 80 GB each
