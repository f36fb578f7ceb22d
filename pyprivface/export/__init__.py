"""From a profile, a backbone and labelled photos to a release. Needs the 'export' extra, but not torch."""
