# An empty text means the default, as on the command line.
/**:
  ros__parameters:
    gallery: "~/.ros/edgereid.db" # or a fleet's postgresql://..., with its password in ~/.pgpass
    model: ""
    detector: ""
    engine: ""
    precision: ""
    modality: colour
    threads: 1
    follow: "" # an enrolled name
    fov: 70.0 # degrees, until a CameraInfo arrives
