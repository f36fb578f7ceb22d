"""NFLeak, the published protocol: a ladder of four releases on a person re-identification set."""
