# Top-quark pairs against Drell-Yan in NanoAOD, weighted to a luminosity. Point `files` at your samples.
luminosity: 59800
samples:
  ttbar: {files: "ttbar/*.root", label: signal, cross_section: 831.8}
  dy: {files: "dy/*.root", label: background, cross_section: 6077}
define:
  good_jet: Jet_pt > 30 and abs(Jet_eta) < 2.4
  HT: sum(Jet_pt[good_jet])
select:
  - nMuon + nElectron >= 1
  - count(good_jet) >= 2
scale: standard
clip: 5
inputs:
  event:
    vector:
      - log(MET_pt)
      - HT
      - PV_npvs
      - abs(delta_phi(MET_phi, Jet_phi[0]))
      - mass(Muon_pt[0], Muon_eta[0], Muon_phi[0], Muon_mass[0], Muon_pt[1], Muon_eta[1], Muon_phi[1], Muon_mass[1])
  jets:
    objects:
      - log(Jet_pt)
      - Jet_eta
      - Jet_phi
      - {value: Jet_btagCSVV2, missing: -10, scale: none, clip: null}
    where: good_jet
    sort_by: -Jet_pt
    length: 6
  muons:
    objects: [log(Muon_pt), Muon_eta, Muon_phi, {value: Muon_charge, scale: none, clip: null}]
    sort_by: -Muon_pt
    length: 2
observers: [MET_pt, HT]
balance: true
splits: {train: 0.8, validation: 0.1, test: 0.1}
