"""From a scanner's spokes or images, or a DICOM series, to tracks in patient coordinates."""
