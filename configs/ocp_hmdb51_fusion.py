_base_ = ["ocp_hmdb51.py"]

model = dict(fusion=dict(type="GlobalFisherFusion", cost=100))
