# Every branch of a NanoAOD file as one vector, scaled to [0, 1], as MLaaS4HEP makes it.
#   hep-datasets build configs/nanoaod_all.yaml 'my/files/*.root'
files: "nanoaod/*.root"
tree: Events
branches: "*"
scale: minmax
