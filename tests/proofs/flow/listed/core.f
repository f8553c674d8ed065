// The core, with its debug port open.
+incdir+.
+define+WIDTH=4+DEBUG
-timescale 1ns/1ps
core.sv
