# A jet tagger on files with JetClass's branches: one jet per entry, with its particles.
files:
  train: "jetclass/train/*.root"
  validation: "jetclass/val/*.root"
  test: "jetclass/test/*.root"
tree: tree
define:
  part_pt: hypot(part_px, part_py)
label: [label_QCD, label_Hbb, label_Hcc, label_Hgg, label_H4q, label_Hqql, label_Zqq, label_Wqq, label_Tbqq, label_Tbl]
classes: [label_QCD, label_Hbb, label_Hcc, label_Hgg, label_H4q, label_Hqql, label_Zqq, label_Wqq, label_Tbqq, label_Tbl]
storage: ragged
inputs:
  particles:
    scale: none
    sort_by: -part_pt
    length: 128
    objects:
      - {value: log(part_pt), scale: robust, clip: 5}
      - {value: log(part_energy), scale: robust, clip: 5}
      - {value: log(part_pt / jet_pt), scale: robust, clip: 5}
      - {value: log(part_energy / jet_energy), scale: robust, clip: 5}
      - {value: "hypot(part_deta, part_dphi)", scale: {center: 0.2, factor: 4}}
      - part_deta
      - part_dphi
      - part_charge
      - part_is*
      - tanh(part_d0val)
      - tanh(part_dzval)
      - {value: part_d0err, clip: [0, 1]}
      - {value: part_dzerr, clip: [0, 1]}
observers: [jet_pt, jet_eta]
