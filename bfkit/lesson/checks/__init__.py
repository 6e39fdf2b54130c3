"""The oracles behind the exercises: module `lNN` holds the `EXERCISES` of lesson NN."""
