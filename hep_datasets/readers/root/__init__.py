"""ROOT files: TTree, TNtuple and RNTuple."""
