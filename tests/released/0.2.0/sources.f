+define+WIDTH=8
dom_and.v
