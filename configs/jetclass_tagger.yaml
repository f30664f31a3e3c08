# A jet tagger on files with JetClass's branches: one jet per entry, with its particles.
# The groups are the inputs of ParticleTransformer and ParticleNet, in their order and scaling.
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
scale: none
inputs:
  particles:
    sort_by: -part_pt
    length: 128
    objects:
      - {value: log(part_pt), scale: {center: 1.7, factor: 0.7}, clip: 5}
      - {value: log(part_energy), scale: {center: 2.0, factor: 0.7}, clip: 5}
      - {value: log(part_pt / jet_pt), scale: {center: -4.7, factor: 0.7}, clip: 5}
      - {value: log(part_energy / jet_energy), scale: {center: -4.7, factor: 0.7}, clip: 5}
      - {value: "hypot(part_deta, part_dphi)", scale: {center: 0.2, factor: 4}, clip: 5}
      - part_charge
      - part_isChargedHadron
      - part_isNeutralHadron
      - part_isPhoton
      - part_isElectron
      - part_isMuon
      - tanh(part_d0val)
      - {value: part_d0err, clip: [0, 1]}
      - tanh(part_dzval)
      - {value: part_dzerr, clip: [0, 1]}
      - part_deta
      - part_dphi
  vectors:
    sort_by: -part_pt
    length: 128
    objects: [part_px, part_py, part_pz, part_energy]
  points:
    sort_by: -part_pt
    length: 128
    objects: [part_deta, part_dphi]
observers: [jet_pt, jet_eta]
