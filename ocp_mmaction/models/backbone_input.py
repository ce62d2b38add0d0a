"""What lets a head stand on any mmaction2 backbone."""

from ocp_mmaction.models.head import PoolingHead


class BackboneHead(PoolingHead):
    """A pooling head that also takes a backbone's feature maps."""
