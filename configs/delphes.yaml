# Jets from Delphes. Event-level branches are lists of one there, hence the [0].
#   hep-datasets build configs/delphes.yaml 'my/files/*.root'
files: "delphes/*.root"
tree: Delphes
define:
  number: Event.Number[0]
identifiers: [number]
select: count(Jet.PT > 25) >= 2
weight: Event.Weight[0]
scale: robust
inputs:
  event:
    vector:
      - count(EFlowTrack.PT > 1)
      - sum(Jet.PT)
      - mass(Jet.PT, Jet.Eta, Jet.Phi, Jet.Mass)
  jets:
    objects:
      - log(Jet.PT)
      - Jet.Eta
      - delta_phi(Jet.Phi, Jet.Phi[0])
      - {value: Jet.BTag, scale: none}
    where: Jet.PT > 25
    sort_by: -Jet.PT
    length: p90
