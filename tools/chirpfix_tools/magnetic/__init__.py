"""Reading phones' magnetometer exports, and training and comparing room classifiers."""
