//! Internal to mcpreel: transports, child processes and the pipeline
