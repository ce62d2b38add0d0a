Collections:
  - Name: OCP
    README: docs/results.md
    Paper:
      URL: https://arxiv.org/abs/1602.00224
      Title: Order-aware Convolutional Pooling for Video Based Action Recognition

# The first two were measured with release 0.1.0. Top-1 is the mean of the three official splits. Parameters are the head's.
Models:
  - Name: ocp_jhmdb
    Config: configs/ocp_jhmdb.py
    In Collection: OCP
    Metadata:
      Parameters: 2359317
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 76.2
  - Name: ocp_jhmdb_fusion
    Config: configs/ocp_jhmdb_fusion.py
    In Collection: OCP
    Metadata:
      Parameters: 2359317
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 76.8
  - Name: ocp_jhmdb_fast
    Config: configs/ocp_jhmdb_fast.py
    In Collection: OCP
    Metadata:
      Parameters: 1275669
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 85.5
  - Name: ocp_jhmdb_best
    Config: configs/ocp_jhmdb_best.py
    In Collection: OCP
    Metadata:
      Parameters: 1574421
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 85.9
