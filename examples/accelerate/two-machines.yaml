# Two machines with four GPUs each, which share the folder given as --output.
# Run the same command on both, with --machine_rank 0 on one and --machine_rank 1 on the other.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 8
main_process_ip: 192.0.2.1  # Replace this with the address of machine 0.
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: bf16
use_cpu: false
