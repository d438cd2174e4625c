; The twin of histogram.cl, in the manner of Catalyst's compiler.
il_cs_2_0
dcl_cb cb0[15]
dcl_literal l0, 0x00000004, 0x00000001, 0x00000002, 0x00000003
call 1024;$
endmain
func 1024 ; __OpenCL_histogram_kernel
dcl_max_thread_per_group 256
dcl_raw_uav_id(11)
mov r1022.xyz0, vTidInGrp0.xyz
mov r1023.xyz0, vThreadGrpId0.xyz
imad r1021.xyz0, r1023.xyzz, cb0[1].xyzz, r1022.xyzz
iadd r1021.xyz0, r1021.xyz0, cb0[6].xyz0
iadd r1023.xyz0, r1023.xyz0, cb0[7].xyz0
dcl_literal l10, 0x00000000, 0x00000000, 0x00000000, 0x00000000; f32:i32 0
dcl_literal l11, 0x00000001, 0x00000001, 0x00000001, 0x00000001; f32:i32 1
dcl_literal l12, 0x00000002, 0x00000002, 0x00000002, 0x00000002; f32:i32 2
dcl_literal l13, 0x00000008, 0x00000008, 0x00000008, 0x00000008; f32:i32 8
dcl_literal l14, 0x000000FF, 0x000000FF, 0x000000FF, 0x000000FF; f32:i32 255
dcl_literal l15, 0x00000020, 0x00000020, 0x00000020, 0x00000020; f32:i32 32
dcl_lds_id(1) 32768
dcl_cb cb1[2]
mov r1.x, cb1[0].x
mov r1.y, cb1[1].x
call 1027 ; histogram
ret
endfunc
;ARGSTART:__OpenCL_histogram_kernel
;uniqueid:1024
;memory:hwlocal:1024
;cws:256:1:1
;pointer:in:i32:1:1:0:uav:11:4:RO
;pointer:bins:i32:1:1:16:uav:11:4:RW
;function:1:1027
;ARGEND:__OpenCL_histogram_kernel
func 1027 ; histogram
	ishl r65.x___, r1022.x, l12
	lds_store_id(1) r65.x, l10
	fence_threads_lds
	ishl r65._y__, r1021.x, l12
	iadd r1010.x___, r1.x, r65.y
	uav_raw_load_id(11)_cached r1011.x___, r1010.x
	mov r65.__z_, r1011.x
	mov r65.___w, l10
	whileloop
	ushr r66.x___, r65.z, r65.w
	iand r66.x___, r66.x, l14
	ishl r66.x___, r66.x, l12
	lds_add_resource(1) r66.x, l11
	iadd r65.___w, r65.w, l13
	ieq r66.x___, r65.w, l15
	break_logicalnz r66.x
	endloop
	fence_threads_lds
	lds_load_id(1) r1011.x, r65.x
	iadd r1010.x___, r1.y, r65.x
	uav_add_id(11) r1010.x, r1011.x
	ret
endfunc
end
