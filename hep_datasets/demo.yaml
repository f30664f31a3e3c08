# The demo: a toy simulation of 20,000 events, which is written on first use.
name: demo
samples:
  signal: {files: "toy://signal.root", label: signal}
  background: {files: "toy://background.root", label: background}
define:
  HT: sum(Jet_pt[Jet_pt > 30])
scale: standard
inputs:
  event:
    vector: [log(MET_pt), HT, nJet, nMuon]
  jets:
    objects: [log(Jet_pt), Jet_eta, Jet_phi, Jet_mass, {value: Jet_btag, scale: none}]
    sort_by: -Jet_pt
    length: 8
  muons:
    objects: [log(Muon_pt), Muon_eta, Muon_phi, {value: Muon_charge, scale: none}]
    sort_by: -Muon_pt
    length: 4
observers: [MET_pt]
splits: {train: 0.8, validation: 0.1, test: 0.1}
