"""The report: histograms, findings and the page that shows them."""
