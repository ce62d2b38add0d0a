Collections:
  - Name: OCP
    README: docs/results.md
    Paper:
      URL: https://arxiv.org/abs/1602.00224
      Title: Order-aware Convolutional Pooling for Video Based Action Recognition

# Top-1 is the mean of the three official splits. Parameters are the head's.
Models:
  - Name: ocp_jhmdb
    Config: configs/ocp_jhmdb.py
    In Collection: OCP
    Metadata:
      Parameters: 1720341
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 71.2
  - Name: ocp_jhmdb_fusion
    Config: configs/ocp_jhmdb_fusion.py
    In Collection: OCP
    Metadata:
      Parameters: 1720341
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 72.2
  - Name: ocp_jhmdb_fast
    Config: configs/ocp_jhmdb_fast.py
    In Collection: OCP
    Metadata:
      Parameters: 397461
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 80.7
  - Name: ocp_jhmdb_best
    Config: configs/ocp_jhmdb_best.py
    In Collection: OCP
    Metadata:
      Parameters: 1589781
      Training Data: J-HMDB
    Modality: RGB
    Results:
      - Dataset: J-HMDB
        Task: Action Recognition
        Metrics:
          Top 1 Accuracy: 82.9
