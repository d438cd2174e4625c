; The twin of sum.cl, in the manner of Catalyst's compiler.
il_cs_2_0
dcl_cb cb0[15]
dcl_literal l0, 0x00000004, 0x00000001, 0x00000002, 0x00000003
call 1024;$
endmain
func 1024 ; __OpenCL_sum_kernel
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
dcl_lds_id(1) 32768
dcl_cb cb1[3]
mov r1.x, cb1[0].x
mov r1.y, cb1[1].x
mov r1.z, cb1[2].x
call 1027 ; sum
ret
endfunc
;ARGSTART:__OpenCL_sum_kernel
;uniqueid:1024
;memory:hwlocal:0
;pointer:in:float:1:1:0:uav:11:4:RO
;pointer:out:float:1:1:16:uav:11:4:RW
;pointer:partial:float:1:1:32:hl:1:4:RW
;function:1:1027
;ARGEND:__OpenCL_sum_kernel
func 1027 ; sum
	mov r65.x___, r1022.x000
	ishl r65._y__, r65.x, l12
	iadd r65._y__, r1.z, r65.y
	ishl r65.__z_, r1021.x, l12
	iadd r1010.x___, r1.x, r65.z
	uav_raw_load_id(11)_cached r1011.x___, r1010.x
	mov r1010.x___, r65.y
	lds_store_id(1) r1010.x, r1011.x
	ushr r65.___w, cb0[1].x, l11
	fence_threads_lds
	whileloop
	ieq r66.x___, r65.w, l10
	break_logicalnz r66.x
	ult r66.x___, r65.x, r65.w
	if_logicalnz r66.x
	ishl r66.x___, r65.w, l12
	iadd r1010.x___, r65.y, r66.x
	lds_load_id(1) r1011.x, r1010.x
	mov r66.x___, r1011.x
	mov r1010.x___, r65.y
	lds_load_id(1) r1011.x, r1010.x
	add r1011, r1011.x, r66.x
	lds_store_id(1) r1010.x, r1011.x
	else
	endif
	fence_threads_lds
	ushr r65.___w, r65.w, l11
	endloop
	ine r66.x___, r65.x, l10
	if_logicalnz r66.x
	else
	lds_load_id(1) r1011.x, r1.z
	ishl r66.x___, r1023.x, l12
	iadd r1010.x___, r1.y, r66.x
	uav_raw_store_id(11) mem0.x___, r1010.x, r1011.x
	endif
	ret
endfunc
end
