"""What keeps a store of memories current: the decision behind ``FactStore.remember``, and other tools' files."""
