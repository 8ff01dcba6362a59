exports_files(["mpirun.sh"])
