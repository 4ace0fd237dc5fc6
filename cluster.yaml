# A cluster on AWS for Ray's launcher: see docs/models.md. It is checked offline, and has never been launched.
# Fill in each CHANGE-ME. Nodes get no public address and no security group of Ray's making, which would
# open SSH to the world: give a group that admits only its own members and the machine that you launch from.
# Ray's default image is Ubuntu 18.04, whose driver is too old for PyTorch. This prints an ImageId with a new driver,
# Docker and NVIDIA's container toolkit:
#   aws ssm get-parameter --region us-east-1 --query Parameter.Value --output text \
#     --name /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
cluster_name: inside-ray
max_workers: 4
idle_timeout_minutes: 20  # nodes wait while one downloads a model and fills the memory bank, and take long to come back

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-gpu
  container_name: inside-ray
  # Docker gives root the folders above a mounted file, so the token lies apart from the hub's cache.
  run_options: [--env HF_TOKEN_PATH=/home/ray/hf-token, "--ulimit nofile=65536:65536"]
  worker_run_options: [--gpus all]  # with no driver the container then fails, where it would have run without GPUs

head_node_type: head
available_node_types:
  head:  # the driver, the memory bank and MLflow
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: ami-CHANGE-ME
      SubnetIds: [subnet-CHANGE-ME]
      SecurityGroupIds: [sg-CHANGE-ME]
      IamInstanceProfile: {Name: CHANGE-ME}  # may launch the workers, and read and write your bucket
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:  # four L40S hold one LLaMA 70B in 16 bits, or four smaller models
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: ami-CHANGE-ME
      InstanceMarketOptions: {MarketType: spot}
      SubnetIds: [subnet-CHANGE-ME]
      SecurityGroupIds: [sg-CHANGE-ME]
      IamInstanceProfile: {Name: CHANGE-ME}  # may read and write your bucket, for training's checkpoints
      # At the default 125 MB/s, LLaMA 70B would take 18 minutes to write.
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 500, VolumeType: gp3, Throughput: 1000, Iops: 4000}}]

file_mounts:
  ~/inside-ray: .
  ~/.ray/auth_token: ~/.ray/auth_token
  ~/hf-token: ~/.cache/huggingface/token
  ~/endpoint-keys: ~/.config/inside-ray/keys  # lines of NAME=KEY for endpoints; it may be empty
rsync_exclude: ["**/.git"]
rsync_filter: [.gitignore]

setup_commands:
  - cd ~/inside-ray && pip install --constraint constraints.txt --editable '.[api,s3]'
head_setup_commands:
  - pip install boto3
worker_setup_commands:
  - python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "PyTorch finds no GPU")'

# Jobs and workers get the keys from Ray's own environment. In a `runtime_env`, the dashboard would show them.
head_start_ray_commands:
  - ray stop
  - >-
    cd ~/inside-ray && (nohup mlflow/serve.sh --artifacts-destination s3://CHANGE-ME/mlflow > mlflow.log 2>&1 &)
  - >-
    set -a && . ~/endpoint-keys && set +a &&
    cd ~/inside-ray && MLFLOW_TRACKING_URI=http://127.0.0.1:5000 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    set -a && . ~/endpoint-keys && set +a &&
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
